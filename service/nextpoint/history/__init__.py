"""Events and the rules of the loop. Nothing here computes a posterior or touches a disk."""
