"""What every part needs: errors, files, rows, folds, threads, memory and words."""
