"""What a prefix with placeholders needs: matching those, and filling the fields that are named like them."""
