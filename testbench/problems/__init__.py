"""What a case is: its file format, its checks and the catalogue of built-in ones."""
