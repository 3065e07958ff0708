import time

import jwt

KEY, MONITORING_KEY, SECRET = "server-key-0123456789", "monitoring-key-0123456789", "jwt-secret-" + "0123456789" * 3
LOCKED = {"api_keys": f"another-server-key-42, {KEY}", "monitoring_keys": MONITORING_KEY, "jwt_secret": SECRET}


def token(user, key=SECRET, algorithm="HS256", headers=None, **claims):
    claims = {"sub": user, "scope": "read write", "exp": int(time.time()) + 600} | claims
    return jwt.encode({name: value for name, value in claims.items() if value is not None}, key, algorithm, headers)


def bearing(credential):
    return {"Authorization": f"Bearer {credential}"} if credential else {}
