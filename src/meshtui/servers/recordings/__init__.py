"""Recording a server's answers in a file, and answering from that file in the server's place."""
