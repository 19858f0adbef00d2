package patch

import "errors"

// MaxSize is the largest file that is read into memory for a patch.
const MaxSize = 64 << 20

// ErrTooLarge is why a larger one is left out.
var ErrTooLarge = errors.New("it is over 64 MiB")
