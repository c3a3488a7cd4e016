"""What a report says: results in, blocks of a document out."""
