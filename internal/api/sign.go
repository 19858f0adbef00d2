package api

// SignFormat is a value of git's gpg.format.
type SignFormat string

// The formats that a run can have signed.
const (
	OpenPGP SignFormat = "openpgp"
	SSH     SignFormat = "ssh"
)

// SignRequest asks for the signature of a commit or a tag.
type SignRequest struct {
	Format SignFormat `json:"format"`
	// Key is the one that git asks for. It chooses nothing: any other than the user's is refused.
	Key    string `json:"key"`
	Object []byte `json:"object"`
}

// SignOrder is a request as the daemon passes it on, with what the caller may have signed.
type SignOrder struct {
	SignRequest
	Commits bool `json:"commits"`
	Tags    bool `json:"tags"`
}

// Signed is the answer.
type Signed struct {
	Signature string `json:"signature"`
	// Of says what was signed.
	Of string `json:"of"`
}
