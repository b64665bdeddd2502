"""What runs beside the live job: the decisions that need a view of the whole fleet, or of the wall clock."""
