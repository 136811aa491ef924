"""The tasks that take long: each run is stored on its own, and the page is made from those."""
