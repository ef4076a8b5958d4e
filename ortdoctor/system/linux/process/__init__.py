"""What can be learnt from a Linux process, running or stopped."""
