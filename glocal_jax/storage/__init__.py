"""What is kept on disk: versioned folders, array files, locks and the cache."""
