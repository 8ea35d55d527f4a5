"""The tuned model: its file, its probabilities, and predicting with it."""
