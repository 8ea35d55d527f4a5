"""What a run or a comparison gives back, what identifies it, and its folder."""
