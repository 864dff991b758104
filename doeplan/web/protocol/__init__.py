"""HTTP itself: who may ask, what a request may hold, and how it is answered."""
