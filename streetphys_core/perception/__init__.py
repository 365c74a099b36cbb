"""From votes to Q-scores, and from image features to six perception scores."""
