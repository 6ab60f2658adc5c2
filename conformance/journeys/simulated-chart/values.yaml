version: 1
# How the Deployment's pods behave.
simulate: ""
