"""Installs, uninstalls and checks a host's configuration.

A host's `Installer` says what each file should hold, and `Installation` writes that. Each file is
replaced atomically, so an interruption leaves whole files, and `doctor` names those that differ.
"""
