"""From images to backbone features and view shares."""
