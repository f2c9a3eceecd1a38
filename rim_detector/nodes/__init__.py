"""Thin rclpy shells around the pipeline."""
