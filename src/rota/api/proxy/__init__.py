"""URLs for tasks' HTTP ports. Each port has an origin of its own, so its pages can use no other's rights."""
