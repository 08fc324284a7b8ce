async def test_half_a_surrogate_pair_in_a_result_becomes_the_replacement_character(mesh):
    result = {"content": [{"type": "text", "text": '["cut \\ud83d", "whole \\ud83d\\ude00"]'}]}
    report = await mesh.run("await mock.reply(result=result)", inputs={"result": result})
    assert report.result == ["cut \ufffd", "whole 😀"]
