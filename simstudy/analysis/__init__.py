"""From the cube of estimates to the cube of performance measures."""
