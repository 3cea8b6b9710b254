"""`exactsend serve`: web server, worker and beat under one supervisor."""
