package service

import (
	"context"
	"errors"
	"io"
	"testing"

	"guardfs/gate"
	"guardfs/internal/api"
	"guardfs/internal/control/client"
	"guardfs/tests/harness"
)

func TestTheGoClient(t *testing.T) {
	harness.RunAs(t, "root", func(w *harness.World) {
		w.Guardfs("run", "--", "true").OK()
		files, ctx := client.Client{Socket: w.Status().Socket}.Files(), w.Context()
		defer files.Close()
		files.Session = "go"
		refused := func(err error, code gate.Code) {
			w.Helper()
			if refusal, ok := errors.AsType[*api.Error](err); !ok || refusal.Code != code {
				w.Fatalf("got %v, want %s", err, code)
			}
		}
		const path = "d/caf\xe9 ?#%"

		made, err := files.Write(ctx, path, []byte("one\n"), client.WriteOptions{IfAbsent: true})
		w.Must(err)
		same(w, "the change", made, api.Change{Path: path, Operation: api.Create, Version: made.Version, Size: 4})
		edited, err := files.Edit(ctx, path, api.Edit{Old: "one", New: "two"}, client.WriteOptions{IfVersion: made.Version, Show: api.ShowText})
		w.Must(err)
		same(w, "the texts", *edited.Before+*edited.After, "one\ntwo\n")
		_, err = files.Write(ctx, path, nil, client.WriteOptions{IfVersion: made.Version})
		refused(err, gate.StaleVersion)

		text, err := files.ReadText(ctx, path)
		w.Must(err)
		same(w, "the text", string(text.Bytes)+string(text.Version), "two\n"+string(edited.Version))
		_, err = files.ReadBytes(ctx, path, 3)
		refused(err, gate.TooLarge)
		stream, err := files.Stream(ctx, path, 1)
		w.Must(err)
		rest, err := io.ReadAll(stream)
		w.Must(errors.Join(err, stream.Close()))
		same(w, "the stream", string(rest), "wo\n")

		w.Sh("ln -s d link").OK()
		stat, statErr := files.Stat(ctx, "link")
		resolved, resolveErr := files.Resolve(ctx, "link")
		w.Must(errors.Join(statErr, resolveErr))
		same(w, "the type", stat.Type, api.Directory)
		same(w, "resolved", resolved.Path, "d")

		scoped := files
		scoped.Scope = "turn/1"
		_, err = scoped.Write(ctx, path, nil, client.WriteOptions{})
		refused(err, gate.NotObserved)

		cancelled, cancel := context.WithCancel(ctx)
		cancel()
		_, err = files.Write(cancelled, path, nil, client.WriteOptions{})
		refused(err, gate.Aborted)
		w.Holds(path, "two\n")
	})
}
