"""What every question stands on: measures, results, labels, and the one sample and pairing."""
