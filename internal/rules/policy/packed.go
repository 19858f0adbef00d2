package policy

import "guardfs/internal/api"

// Packed is a policy as it is sent and stored: JSON would mangle a root that is not UTF-8.
type Packed struct {
	Policy
	Containment packedContainment `json:"containment"`
}

// packedContainment's own fields hide the embedded ones from JSON.
type packedContainment struct {
	Containment
	Writable []api.Path `json:"writable"`
	Temp     []api.Path `json:"temp"`
}

// Pack prepares p for JSON.
func Pack(p Policy) Packed {
	c := p.Containment
	return Packed{p, packedContainment{c, api.Convert[api.Path](c.Writable), api.Convert[api.Path](c.Temp)}}
}

// Unpack undoes Pack.
func (p Packed) Unpack() Policy {
	plain := p.Policy
	plain.Containment = p.Containment.Containment
	plain.Containment.Writable = api.Convert[string](p.Containment.Writable)
	plain.Containment.Temp = api.Convert[string](p.Containment.Temp)
	return plain
}
