"""What a report says: each module turns results into the blocks of one part of a document."""
