"""The five rails: circuit breaker, rate limit, quota, session and exit gate."""
