"""Following the people in a camera's view, on the floor. Pixels here are those of its thumbnails."""
