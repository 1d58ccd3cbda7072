"""A client of the VGI protocol, for a worker on pipes. It knows Arrow, and nothing of Spark."""
