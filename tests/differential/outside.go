package differential

import (
	"encoding/json"
	"errors"
	"io"
	"path/filepath"
)

// errand asks the outsider to make a change on both directories of a round or,
// with no change, to compare them. The answer is a difference, or "".
type errand struct {
	Round  string
	Change *op
}

// runErrands is the outsider. It also changes the bare side, because a
// sandboxed driver has fewer rights than it has.
func runErrands(j job, in io.Reader, out io.Writer) error {
	for errands, answers := json.NewDecoder(in), json.NewEncoder(out); ; {
		var e errand
		if err := errands.Decode(&e); errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
		answer := ""
		if err := e.run(j); err != nil {
			answer = err.Error()
		}
		if err := answers.Encode(answer); err != nil {
			return err
		}
	}
}

func (e errand) run(j job) error {
	backing, bare, err := openSides(filepath.Join(j.Real, e.Round), filepath.Join(j.Bare, e.Round))
	if err != nil {
		return err
	}
	defer backing.close()
	defer bare.close()
	if e.Change == nil {
		return differ("the real directory differs", backing.snapshot(true), bare.snapshot(true))
	}
	want := bare.apply(*e.Change)
	return differ("the result outside differs", []string{backing.apply(*e.Change)}, []string{want})
}

func openSides(first, second string) (a, b *side, err error) {
	if a, err = openSide(first); err != nil {
		return nil, nil, err
	}
	if b, err = openSide(second); err != nil {
		a.close()
	}
	return a, b, err
}

// outsider is the driver's end of the conversation.
type outsider struct {
	errands *json.Encoder
	answers *json.Decoder
}

func (o outsider) ask(e errand) error {
	var answer string
	if err := errors.Join(o.errands.Encode(e), o.answers.Decode(&answer)); err != nil || answer == "" {
		return err
	}
	return errors.New(answer)
}
