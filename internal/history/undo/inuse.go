package undo

import (
	"fmt"
	"slices"
	"strings"

	"guardfs/containment"
	"guardfs/internal/api"
	"guardfs/internal/disk/filestate"
	"guardfs/internal/disk/replace"
	"guardfs/internal/rules/classify"
)

// inUse returns why a file may not be replaced, even by force: a program has it
// open for writing, or it is part of a SQLite database whose other parts stay.
// SQLite would play a journal over another database, and corrupt it. Standing
// tells if a path is put back too, and if nobody else has changed it.
func inUse(root *containment.Root, now *sighting, standing func(file string) (touched, intact bool)) error {
	if !now.IsFile() {
		return nil
	}
	if hasWriter(root, now.live) {
		return replace.ErrOpen
	}
	database := now.live
	for _, suffix := range classify.SQLiteSideFiles {
		database = strings.TrimSuffix(database, suffix)
	}
	if !classify.IsSQLite(root, database) {
		return nil
	}
	for _, suffix := range append([]string{""}, classify.SQLiteSideFiles...) {
		part := database + suffix
		state, _ := filestate.Look(root, part)
		touched, intact := standing(part)
		switch holdsChanges := state.Size > 0 && (suffix == "" || slices.Contains(classify.SQLiteJournals, suffix)); {
		case part == now.live || !state.IsFile():
		case hasWriter(root, part):
			return replace.ErrOpen
		case holdsChanges && !intact && (touched || suffix != ""):
			return conflict(fmt.Sprintf("it is one database with %s, which someone else has changed", api.Path(part)))
		}
	}
	return nil
}

func hasWriter(root *containment.Root, file string) bool {
	f, err := root.OpenFile(file)
	if err != nil {
		return false
	}
	defer f.Close()
	return filestate.HasWriter(int(f.Fd()))
}
