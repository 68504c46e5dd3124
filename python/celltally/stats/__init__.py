"""Association and differential tests."""
