"""The console in the stack, for people who sign in with an OpenID Connect provider."""
