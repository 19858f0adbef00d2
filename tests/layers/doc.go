// Package layers holds the product's imports to the table in docs/architecture.md.
package layers
