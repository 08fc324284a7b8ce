"""Every frame that passed between any meshtui process and a server, masked and kept within bounds."""
