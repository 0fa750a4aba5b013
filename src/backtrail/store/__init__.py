"""One SQLite database per user: content, trees and the rows of every other part."""
