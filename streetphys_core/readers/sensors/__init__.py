"""Files from heart, brain and sound sensors, and the labels that go with them."""
