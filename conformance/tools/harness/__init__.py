"""The modules behind the commands in the folder above."""
