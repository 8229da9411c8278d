"""From a file to `Runs` or `Ratings`."""
