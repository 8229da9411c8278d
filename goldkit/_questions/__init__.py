"""One file or folder per question. Each returns a Result and writes nothing."""
