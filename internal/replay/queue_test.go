package replay

import (
	"fmt"
	"testing"

	"guardfs/internal/disk/tree"
)

func TestASaveGoesAheadOfACheckout(t *testing.T) {
	var q queue
	checkout := make([]tree.Change, 100)
	for i := range checkout {
		checkout[i] = tree.Change{Name: tree.Name{Name: fmt.Sprint(i)}, Ops: tree.Created}
	}
	q.add(checkout)
	q.add([]tree.Change{{Name: tree.Name{Name: "99"}, Ops: tree.Written}})
	if c := q.next(); c.Name.Name != "99" || c.Ops != tree.Created|tree.Written {
		t.Errorf("first came %+v", c)
	}
	for i := range 99 {
		if c := q.next(); c.Name != checkout[i].Name {
			t.Fatalf("in place %d came %+v", i, c)
		}
	}
	if c := q.next(); c != nil {
		t.Errorf("%+v came twice", c)
	}
}
