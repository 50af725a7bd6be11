"""Signs a request to Bedrock with the AWS keys that the user named."""

import re
from collections.abc import Sequence
from typing import Any
from urllib.parse import urlsplit

from botocore.auth import SigV4Auth
from botocore.awsrequest import AWSRequest
from botocore.credentials import Credentials

from evalkit.util import secrets
from evalkit.util.encoding import encode

_REGION = re.compile(r"(?<=\.)[a-z]{2,4}(-[a-z]+)+-\d+(?=\.)")


def signature_headers(variables: Sequence[str], url: str, body: Any) -> dict[str, str]:
    """The region is the one in the address, as in bedrock-runtime.eu-west-1.amazonaws.com."""
    region = _REGION.search(urlsplit(url).hostname or "")
    request = AWSRequest("POST", url, data=encode(body))
    keys = Credentials(*map(secrets.from_environment, variables))
    SigV4Auth(keys, "bedrock", region[0] if region else "us-east-1").add_auth(request)
    return dict(request.headers)
