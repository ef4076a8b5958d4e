"""Programs, libraries, folders and archives: targets that reach ORT through its C API."""

TRY_RUN = "`ortdoctor run` can watch it"
FINDS_THIS_ORT = "finds this ORT"
