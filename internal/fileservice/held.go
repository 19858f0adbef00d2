package fileservice

import (
	"maps"
	"slices"

	"guardfs/internal/api"
	"guardfs/internal/workspace"
)

// A run's requests meet its held changes, as they would on the mount.

func (sv *Service) of(w *workspace.Workspace) *Service {
	if w == sv.w {
		return sv
	}
	held, known := sv.held.Load(w)
	if !known {
		held, _ = sv.held.LoadOrStore(w, &Service{w: w})
	}
	return held.(*Service)
}

// lead returns where a path leads in the real directory. The request itself meets any error again.
func (sv *Service) lead(c Caller, target string) (file string, ok bool) {
	err := begin(sv.w, c, workspace.FromWhy).atPlace(target, func(at *place) error {
		file = at.path
		return nil
	})
	return file, err == nil
}

// at returns the service that has what the caller sees at a path, and its path for that.
func (sv *Service) at(c Caller, target string) (*Service, string) {
	if sv.views == nil || !sv.views.Differs(c) {
		return sv, target
	}
	if file, ok := sv.lead(c, target); ok {
		if w, err := sv.views.Source(c, file); err == nil && w != sv.w {
			return sv.of(w), file
		}
	}
	return sv, target
}

// replacing runs write in the service that is to have the file.
func (sv *Service) replacing(c Caller, target string, write func(*Service, string) error) error {
	if c.Run == nil {
		return write(sv, target)
	}
	file, ok := sv.lead(c, target)
	if !ok {
		return write(sv, target)
	}
	return sv.views.Replace(c, file, func(w *workspace.Workspace) error {
		if w == sv.w {
			return write(sv, target)
		}
		return write(sv.of(w), file)
	})
}

// heldEntries lists a directory that has held changes in it. For any other it returns nil.
func (sv *Service) heldEntries(c Caller, target string) ([]api.Entry, error) {
	if !sv.views.Differs(c) {
		return nil, nil
	}
	dir, ok := sv.lead(c, target)
	if !ok {
		return nil, nil
	}
	states, err := sv.views.Entries(c, dir)
	if states == nil {
		return nil, err
	}
	entries := []api.Entry{}
	for _, name := range slices.Sorted(maps.Keys(states)) {
		entries = append(entries, api.Entry{Name: api.Path(name), Type: typeOf(states[name].Mode), Size: states[name].Size})
	}
	return entries, err
}
