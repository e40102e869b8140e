"""Line charts: what they are made of, and drawing them."""
