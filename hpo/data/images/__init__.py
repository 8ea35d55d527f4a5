"""Pictures of handwritten characters: files to arrays, and arrays to features."""
