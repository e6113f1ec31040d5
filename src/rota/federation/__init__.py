"""Between sites: who they are, the link that they speak over, and the tunnel through it."""
