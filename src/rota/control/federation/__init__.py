"""Working with other sites: joining, projects, offers and their review, and what goes over the link."""
