"""Writing a document as HTML, as PDF, and as files for papers."""
