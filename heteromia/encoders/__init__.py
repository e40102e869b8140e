"""From a column of text, images or embeddings to numbers. Nothing is fitted on the rows."""
