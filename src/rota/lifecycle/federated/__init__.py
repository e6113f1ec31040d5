"""A job across sites. Its coordinator gives orders, and each site reports how far its part has come."""
