"""What a planner does with RIMs."""
