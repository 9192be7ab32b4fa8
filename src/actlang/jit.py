"""The one way that hot loops are compiled: cached on disk, and free to run on threads."""

import numba

kernel = numba.njit(cache=True, nogil=True, fastmath=True, error_model="numpy")
