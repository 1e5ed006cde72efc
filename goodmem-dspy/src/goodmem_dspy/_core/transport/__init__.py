"""Gets requests to the server and back: connections, threads, retries, errors and pages."""
