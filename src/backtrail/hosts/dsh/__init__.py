"""DeepSeek Harness. One line in its home's patch file loads the shim in every profile."""
