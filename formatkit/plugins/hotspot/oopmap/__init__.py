"""Where compiled code keeps references."""
