"""Linux boards, through paramiko."""
